// SPDX-License-Identifier: GPL-2.0
/* Set-up of the PCI function, and its registers and commands. */
#include <linux/bitfield.h>
#include <linux/iopoll.h>
#include <vhfi/psn.h>

#include "hw.h"

/* Generous, because the host may not be running the device's thread. */
#define VHFI_COMMAND_TIMEOUT_US	(5 * USEC_PER_SEC)

static void vhfi_hw_disable_dma(struct vhfi_hw *hw)
{
	pci_clear_master(hw->pdev);
	WRITE_ONCE(hw->stopped, true);
}

static int vhfi_hw_command(struct vhfi_hw *hw, u32 command)
{
	unsigned long flags;
	u32 busy;
	int err;

	spin_lock_irqsave(&hw->command_lock, flags);
	writel(command, hw->regs + VHFI_REG_COMMAND);
	/* A function that has gone away reads as all ones. */
	err = readl_poll_timeout_atomic(hw->regs + VHFI_REG_COMMAND, busy,
					!busy || busy == U32_MAX, 5,
					VHFI_COMMAND_TIMEOUT_US);
	spin_unlock_irqrestore(&hw->command_lock, flags);

	if (!err && busy)
		err = -ENODEV;
	if (err) {
		/* The caller is about to free memory, so DMA has to be stopped by force. */
		vhfi_hw_disable_dma(hw);
		dev_err(&hw->pdev->dev, "command %#x got no answer; DMA is off\n",
			command);
	}
	return err;
}

static int vhfi_hw_alloc_rings(struct vhfi_hw *hw)
{
	struct device *dev = &hw->pdev->dev;

	hw->status = dmam_alloc_coherent(dev, sizeof(*hw->status),
					 &hw->status_dma, GFP_KERNEL);
	hw->send.descs = dmam_alloc_coherent(dev,
					     VHFI_SEND_ENTRIES * sizeof(*hw->send.descs),
					     &hw->send.dma, GFP_KERNEL);
	hw->recv.entries = dmam_alloc_coherent(dev,
					       VHFI_RECV_ENTRIES * sizeof(*hw->recv.entries),
					       &hw->recv.dma, GFP_KERNEL);
	hw->recv.copy = dmam_alloc_coherent(dev, sizeof(*hw->recv.copy), &hw->recv.copy_dma,
					    GFP_KERNEL);
	return hw->status && hw->send.descs && hw->recv.entries && hw->recv.copy ? 0 : -ENOMEM;
}

/* Every resource taken here is device-managed. */
int vhfi_hw_init(struct vhfi_hw *hw, struct pci_dev *pdev)
{
	u32 version;
	int err;

	hw->pdev = pdev;
	spin_lock_init(&hw->command_lock);
	spin_lock_init(&hw->send.lock);
	vhfi_memory_init(&hw->memory, &pdev->dev);

	err = pcim_enable_device(pdev);
	if (err)
		return err;
	err = pcim_iomap_regions(pdev, BIT(VHFI_REG_BAR), KBUILD_MODNAME);
	if (err)
		return err;
	hw->regs = pcim_iomap_table(pdev)[VHFI_REG_BAR];

	version = readl(hw->regs + VHFI_REG_VERSION);
	if (version != VHFI_INTERFACE_VERSION)
		return dev_err_probe(&pdev->dev, -ENODEV,
				     "device has interface version %u, driver needs %u\n",
				     version, VHFI_INTERFACE_VERSION);

	err = dma_set_mask_and_coherent(&pdev->dev, DMA_BIT_MASK(64));
	if (err)
		return err;
	err = vhfi_memory_check_coherent(&pdev->dev);
	if (err)
		return err;
	err = pci_alloc_irq_vectors(pdev, VHFI_MSIX_VECTORS, VHFI_MSIX_VECTORS,
				    PCI_IRQ_MSIX);
	if (err < 0)
		return err;
	return vhfi_hw_alloc_rings(hw);
}

/* The device restarts at index zero, so the send ring must be empty first. */
static bool vhfi_hw_rewind(struct vhfi_hw *hw)
{
	struct vhfi_send_ring *ring = &hw->send;

	if (ring->completed != ring->posted)
		return false;
	ring->posted = 0;
	ring->announced = 0;
	ring->completed = 0;
	hw->recv.consumed = 0;
	/* A device that misses the start would leave its old count, which looks like new work. */
	WRITE_ONCE(hw->status->recv_posted, 0);
	return true;
}

static int vhfi_hw_start_rings(struct vhfi_hw *hw)
{
	bool written;
	u32 error;
	int err;

	writeq(hw->status_dma, hw->regs + VHFI_REG_STATUS_ADDR);
	writeq(hw->send.dma, hw->regs + VHFI_REG_SEND_ADDR);
	writeq(hw->recv.dma, hw->regs + VHFI_REG_RECV_ADDR);
	writel(VHFI_SEND_ENTRIES, hw->regs + VHFI_REG_SEND_ENTRIES);
	writel(VHFI_RECV_ENTRIES, hw->regs + VHFI_REG_RECV_ENTRIES);

	/* The start zeroes this count, which shows that the device's writes reach our memory. */
	WRITE_ONCE(hw->status->send_retired, cpu_to_le32(U32_MAX));
	err = vhfi_hw_command(hw, VHFI_CMD_START);
	written = !READ_ONCE(hw->status->send_retired);
	WRITE_ONCE(hw->status->send_retired, 0);
	if (err)
		return err;
	error = readl(hw->regs + VHFI_REG_ERROR);
	if (error) {
		dev_err(&hw->pdev->dev, "device refused to start: error %u\n", error);
		return -EIO;
	}
	if (!written) {
		dev_err(&hw->pdev->dev, "device's writes do not reach memory; is it shared?\n");
		return -EIO;
	}
	WRITE_ONCE(hw->stopped, false);
	return 0;
}

/*
 * Call with interrupts off, bus mastering on and no poll running.  -EBUSY means that
 * descriptors are outstanding: complete them and try again.
 */
int vhfi_hw_start(struct vhfi_hw *hw)
{
	int err;

	spin_lock(&hw->send.lock);
	err = vhfi_hw_rewind(hw) ? vhfi_hw_start_rings(hw) : -EBUSY;
	spin_unlock(&hw->send.lock);
	return err;
}

void vhfi_hw_stop(struct vhfi_hw *hw)
{
	vhfi_hw_command(hw, VHFI_CMD_STOP);
	vhfi_hw_disable_dma(hw);
}

/* For a device that has been started: logs the reason and returns true if it runs no more. */
bool vhfi_hw_has_failed(struct vhfi_hw *hw)
{
	u32 error = readl(hw->regs + VHFI_REG_ERROR);

	/* What a missing function reads as depends on the machine. */
	if (readl(hw->regs + VHFI_REG_VERSION) != VHFI_INTERFACE_VERSION) {
		dev_err(&hw->pdev->dev, "device has gone\n");
		return true;
	}
	if (error)
		dev_err(&hw->pdev->dev, "device has halted: error %u\n", error);
	return error || READ_ONCE(hw->stopped);
}

/* Gives the consumed receive entries back to the device.  @arm allows one interrupt. */
void vhfi_hw_acknowledge(struct vhfi_hw *hw, bool arm)
{
	u32 consumed = FIELD_PREP(VHFI_CONSUMED_RECV, (u16)hw->recv.consumed) |
		       FIELD_PREP(VHFI_CONSUMED_SEND, (u16)hw->send.completed);

	writel(consumed, hw->regs + (arm ? VHFI_REG_ARM : VHFI_REG_CONSUMED));
}

bool vhfi_hw_has_feature(struct vhfi_hw *hw, u32 feature)
{
	return le32_to_cpu(READ_ONCE(hw->status->features)) & feature;
}

u64 vhfi_hw_guid(struct vhfi_hw *hw)
{
	return readq(hw->regs + VHFI_REG_GUID);
}

u16 vhfi_hw_lid(struct vhfi_hw *hw)
{
	return readl(hw->regs + VHFI_REG_LID);
}

void vhfi_hw_set_lid(struct vhfi_hw *hw, u16 lid)
{
	writel(lid, hw->regs + VHFI_REG_LID);
}

u32 vhfi_hw_link_changes(struct vhfi_hw *hw)
{
	return le32_to_cpu(READ_ONCE(hw->status->link_changes));
}

u64 vhfi_hw_counter(struct vhfi_hw *hw, enum vhfi_device_counter counter)
{
	if (counter == VHFI_DEVICE_COUNTER_tx_wait_us &&
	    !vhfi_hw_has_feature(hw, VHFI_FEATURE_TX_WAIT))
		return 0;
	return readq(hw->regs + VHFI_REG_COUNTERS + counter * sizeof(u64));
}

/* Returns the PSN that the flow expects next.  All earlier packets are in memory. */
u32 vhfi_hw_flow_psn(struct vhfi_hw *hw, u8 flow)
{
	return readl(hw->regs + VHFI_REG_FLOWS + flow * sizeof(u32)) & VHFI_PSN_MASK;
}

/* On return the receive ring has the report of any segment that is in memory. */
void vhfi_hw_sync(struct vhfi_hw *hw)
{
	if (!READ_ONCE(hw->stopped))
		vhfi_hw_command(hw, VHFI_CMD_SYNC);
}

/* On return the device writes to none of the flow's slots. */
void vhfi_hw_revoke_flow(struct vhfi_hw *hw, u8 flow)
{
	if (READ_ONCE(hw->stopped))
		return;
	/* The command cancels only the slot descriptors that the device knows of. */
	vhfi_hw_doorbell(hw);
	vhfi_hw_command(hw, VHFI_CMD_REVOKE | FIELD_PREP(VHFI_COMMAND_FLOW, flow));
}
