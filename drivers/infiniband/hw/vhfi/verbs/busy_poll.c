// SPDX-License-Identifier: GPL-2.0
/*
 * Programs' mappings of the busy poll BAR, which become the zero page when the device goes.
 *
 * rdma_user_mmap_io() would do that too.  But ib_uverbs then takes mmap_lock inside its
 * disassociation_lock, and mmap() and fork() take the two in the other order.
 */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/mm.h>

#include "compat.h"
#include "verbs.h"

/* Each mmap() gets a file of its own, which a child shares. */
struct vhfi_busy_poll {
	struct list_head link;
	struct file *file;
	struct vhfi_dev *dev;	/* NULL once it has gone */
};

/* This protects the list and each entry's @dev.  It nests inside mmap_lock. */
static DEFINE_MUTEX(vhfi_busy_poll_lock);
static LIST_HEAD(vhfi_busy_polls);

static vm_fault_t vhfi_busy_poll_fault(struct vm_fault *vmf)
{
	struct vhfi_busy_poll *poll = vmf->vma->vm_file->private_data;
	unsigned long pfn = page_to_pfn(ZERO_PAGE(vmf->address));
	vm_fault_t result;

	mutex_lock(&vhfi_busy_poll_lock);
	if (poll->dev)
		pfn = PHYS_PFN(pci_resource_start(poll->dev->hw.pdev, VHFI_BUSY_POLL_BAR));
	result = vmf_insert_pfn(vmf->vma, vmf->address, pfn);
	mutex_unlock(&vhfi_busy_poll_lock);
	return result;
}

static const struct vm_operations_struct vhfi_busy_poll_vm_ops = {
	.fault = vhfi_busy_poll_fault,
};

static int vhfi_busy_poll_release(struct inode *inode, struct file *file)
{
	struct vhfi_busy_poll *poll = file->private_data;

	mutex_lock(&vhfi_busy_poll_lock);
	list_del(&poll->link);
	mutex_unlock(&vhfi_busy_poll_lock);
	kfree(poll);
	return 0;
}

static const struct file_operations vhfi_busy_poll_fops = {
	.owner = THIS_MODULE,
	.release = vhfi_busy_poll_release,
};

int vhfi_mmap_busy_poll(struct ib_ucontext *context, struct vm_area_struct *vma)
{
	struct vhfi_dev *dev = vhfi_from_ibdev(context->device);
	struct vhfi_busy_poll *poll;
	struct file *file;

	if (!pci_resource_len(dev->hw.pdev, VHFI_BUSY_POLL_BAR))
		return -EOPNOTSUPP;
	if (vma_pages(vma) != 1 || (vma->vm_flags & VM_WRITE))
		return -EINVAL;
	poll = kzalloc(sizeof(*poll), GFP_KERNEL);
	if (!poll)
		return -ENOMEM;
	file = anon_inode_getfile("[vhfi-busy-poll]", &vhfi_busy_poll_fops, poll, O_RDONLY);
	if (IS_ERR(file)) {
		kfree(poll);
		return PTR_ERR(file);
	}
	poll->file = file;
	poll->dev = dev;
	mutex_lock(&vhfi_busy_poll_lock);
	list_add(&poll->link, &vhfi_busy_polls);
	mutex_unlock(&vhfi_busy_poll_lock);

	vm_flags_mod(vma, VM_IO | VM_PFNMAP | VM_DONTEXPAND | VM_DONTDUMP, VM_MAYWRITE);
	vma->vm_page_prot = pgprot_noncached(vma->vm_page_prot);
	vma->vm_ops = &vhfi_busy_poll_vm_ops;
	vma_set_file(vma, file);
	fput(file);
	return 0;
}

/* Call this once no program can map the page any more, and while the BAR is still there. */
void vhfi_revoke_busy_poll(struct vhfi_dev *dev)
{
	struct vhfi_busy_poll *poll;

	mutex_lock(&vhfi_busy_poll_lock);
	list_for_each_entry(poll, &vhfi_busy_polls, link) {
		if (poll->dev != dev)
			continue;
		poll->dev = NULL;
		unmap_mapping_range(poll->file->f_mapping, VHFI_BUSY_POLL_OFFSET, PAGE_SIZE, 1);
	}
	mutex_unlock(&vhfi_busy_poll_lock);
}
