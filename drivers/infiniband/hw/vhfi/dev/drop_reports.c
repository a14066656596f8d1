// SPDX-License-Identifier: GPL-2.0
/* A device reports the packets that it drops only while the trace event is enabled. */
#include "hw.h"

static DEFINE_MUTEX(vhfi_reporters_lock);
static LIST_HEAD(vhfi_reporters);
static bool vhfi_reports_wanted;

static void vhfi_hw_report_drops(struct vhfi_hw *hw, bool report)
{
	writel(report, hw->regs + VHFI_REG_REPORT_DROPS);
}

static void vhfi_want_reports(bool wanted)
{
	struct vhfi_hw *hw;

	mutex_lock(&vhfi_reporters_lock);
	vhfi_reports_wanted = wanted;
	list_for_each_entry(hw, &vhfi_reporters, reporter)
		vhfi_hw_report_drops(hw, wanted);
	mutex_unlock(&vhfi_reporters_lock);
}

int vhfi_drop_event_enable(void)
{
	vhfi_want_reports(true);
	return 0;
}

void vhfi_drop_event_disable(void)
{
	vhfi_want_reports(false);
}

void vhfi_hw_add_reporter(struct vhfi_hw *hw)
{
	mutex_lock(&vhfi_reporters_lock);
	list_add(&hw->reporter, &vhfi_reporters);
	vhfi_hw_report_drops(hw, vhfi_reports_wanted);
	mutex_unlock(&vhfi_reporters_lock);
}

void vhfi_hw_remove_reporter(struct vhfi_hw *hw)
{
	mutex_lock(&vhfi_reporters_lock);
	list_del(&hw->reporter);
	mutex_unlock(&vhfi_reporters_lock);
}
