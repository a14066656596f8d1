-- SPDX-License-Identifier: GPL-2.0-only
--
-- What vhfi adds to InfiniBand: 31-bit PSNs, OPFN, KDETH and the TID RDMA packets.
-- include/vhfi/wire.h defines the formats.
--
--     tshark -X lua_script:tools/wireshark/vhfi.lua -r lab.pcap

local vhfi = Proto("vhfi", "vhfi")

local BTH_SIZE, TID_HEADER_SIZE, ICRC_SIZE = 12, 36, 4
local OFFSET_UNIT = 64

-- Each part of a TID header is listed with its offset from the end of the BTH.
local OPCODES = {
	[0xc0] = { name = "OPFN_REQUEST" },
	[0xc1] = { name = "OPFN_REPLY" },
	[0xe0] = { name = "TID_WRITE_REQ", tid = { reth = 8 } },
	[0xe1] = { name = "TID_WRITE_RESP", tid = { aeth = 8, flow = 24, entries = 36 } },
	[0xe2] = { name = "TID_WRITE_DATA", tid = { verbs_psn = 28 } },
	[0xe3] = { name = "TID_WRITE_DATA_LAST", tid = { verbs_psn = 28 } },
	[0xe4] = { name = "TID_READ_REQ", tid = { reth = 8, flow = 24, entries = 36 } },
	[0xe5] = { name = "TID_READ_RESP", tid = { aeth = 8, verbs_psn = 28 } },
	[0xe7] = { name = "TID_ACK", tid = { aeth = 8 } },
}

local opcode_names = {}
for code, opcode in pairs(OPCODES) do
	opcode_names[code] = opcode.name
end

local syndromes = {
	{ 0x00, 0x1f, "ACK" },
	{ 0x20, 0x3f, "RNR_NAK" },
	{ 0x60, 0x60, "NAK_SEQUENCE" },
	{ 0x61, 0x61, "NAK_INVALID_REQUEST" },
	{ 0x62, 0x62, "NAK_REMOTE_ACCESS" },
	{ 0x63, 0x63, "NAK_REMOTE_OPERATION" },
}

local f = {}
local function number(name, label, display, mask, names)
	f[name] = ProtoField.uint32("vhfi." .. name, label, display, names, mask)
end
local function flag(name, label, mask)
	f[name] = ProtoField.bool("vhfi." .. name, label, 32, nil, mask)
end

f.opcode = ProtoField.uint8("vhfi.opcode", "Opcode", base.HEX, opcode_names)
number("qpn", "Destination QP", base.HEX, 0x00ffffff)
number("psn", "PSN", base.HEX, 0x7fffffff)
flag("extended", "Sender has TID RDMA on", 0x01000000)
number("flow", "Flow", base.DEC, 0x0000f800)
number("flow_psn", "Flow PSN", base.HEX, 0x7fffffff)
number("generation", "Generation", base.HEX, 0x7ffff800)
number("seq", "Sequence", base.DEC, 0x000007ff)
flag("last_segment", "Last segment", 0x80000000)
number("kdeth.version", "Version", base.DEC, 0xc0000000)
flag("kdeth.suppress", "Suppress header", 0x20000000)
number("kdeth.ctrl", "TID control", base.DEC, 0x0c000000)
number("kdeth.slot", "Slot", base.DEC, 0x03ff0000)
number("kdeth.offset", "Offset in the segment, in bytes", base.DEC)
number("kdeth.jkey", "Job key", base.DEC)
f.vaddr = ProtoField.uint64("vhfi.vaddr", "Virtual address", base.HEX)
number("rkey", "R_Key", base.HEX)
number("length", "Length", base.DEC)
f.syndrome = ProtoField.uint8("vhfi.syndrome", "Syndrome", base.RANGE_STRING, syndromes)
number("msn", "MSN", base.DEC)
number("entry.slot", "Slot", base.DEC, 0xffc00000)
number("entry.ctrl", "TID control", base.DEC, 0x00300000)
number("entry.repeat", "Packets to send again", base.DEC, 0x000ff800)
number("entry.pages", "Pages", base.DEC, 0x000007ff)
number("payload_length", "Payload length", base.DEC)
f["opfn.word"] = ProtoField.uint64("vhfi.opfn.word", "Word", base.HEX)
f["opfn.refusal"] = ProtoField.bool("vhfi.opfn.refusal", "Refusal")
number("opfn.segment_size", "Segment size", base.DEC)
number("opfn.timeout", "Timeout", base.DEC, 0x0000001f)
flag("opfn.selective_repeat", "Selective repeat", 0x80000000)
number("opfn.version", "Version", base.DEC, 0x01c00000)
number("opfn.jkey", "Job key", base.DEC, 0x003f0000)
number("opfn.max_read", "READ segments per request", base.DEC, 0x0000fc00)
number("opfn.max_write", "WRITE segments per request", base.DEC, 0x000003f0)
number("opfn.capability", "Capability", base.DEC, 0x0000000f)
vhfi.fields = f

local too_short = ProtoExpert.new("vhfi.short", "The packet ends within its headers",
				  expert.group.MALFORMED, expert.severity.ERROR)
local cut = ProtoExpert.new("vhfi.cut", "The capture's snap length cut the headers",
			    expert.group.UNDECODED, expert.severity.NOTE)
vhfi.experts = { too_short, cut }

local ib_opcode = Field.new("infiniband.bth.opcode")

-- Arithmetic, because each version of Lua has other bit operations.
local function bits(value, shift, width)
	return math.floor(value / 2 ^ shift) % math.floor(2 ^ width)
end

local function add_all(tree, range, ...)
	for _, name in ipairs({ ... }) do
		tree:add(f[name], range)
	end
end

local function add_all_le(tree, range, ...)
	for _, name in ipairs({ ... }) do
		tree:add_le(f[name], range)
	end
end

local function add_flow(tree, psn, qp)
	add_all(tree, psn, "flow_psn", "generation", "seq")
	tree:add(f.flow, qp)
	return string.format(" flow %d seq %d", bits(qp:uint(), 11, 5), bits(psn:uint(), 0, 11))
end

local function add_kdeth(parent, range)
	local tree, word = parent:add(range, "KDETH"), range(0, 4)
	local offset = bits(word:le_uint(), 0, 15) * OFFSET_UNIT

	add_all_le(tree, word, "kdeth.version", "kdeth.suppress", "kdeth.ctrl", "kdeth.slot")
	tree:add(f["kdeth.offset"], word, offset)
	tree:add_le(f["kdeth.jkey"], range(4, 2))
	return offset
end

local function add_aeth(tree, range)
	local syndrome = range(0, 1):uint()

	tree:add(f.syndrome, range(0, 1))
	tree:add(f.msn, range(1, 3))
	return syndrome < 0x20 and "" or string.format(" NAK 0x%x", syndrome)
end

local function add_opfn(parent, word)
	local tree, high, low = parent:add(f["opfn.word"], word), word(0, 4), word(4, 4)
	local refusal = high:uint() == 0 and low:uint() == 1
	local segment = (bits(high:uint(), 5, 11) + 1) * 4096

	tree:add(f["opfn.refusal"], word, refusal)
	tree:add(f["opfn.capability"], low)
	if refusal then
		return " refusal"
	end
	tree:add(f["opfn.segment_size"], high, segment)
	tree:add(f["opfn.timeout"], high)
	add_all(tree, low, "opfn.selective_repeat", "opfn.version", "opfn.jkey", "opfn.max_read",
		"opfn.max_write")
	return string.format(" segment_size %d%s", segment,
			     bits(low:uint(), 31, 1) == 1 and " selective_repeat" or "")
end

-- `rest` is all that was captured after the BTH. Returns text for the Info column.
local function add_tid(tree, parts, bth, rest, payload_length)
	local offset, info = add_kdeth(tree, rest(0, 8)), ""

	if parts.verbs_psn then
		info = add_flow(tree, bth(8, 4), bth(4, 4))
	elseif parts.flow then
		info = add_flow(tree, rest(parts.flow, 4), rest(parts.flow + 4, 4))
	end
	if parts.verbs_psn or parts.flow then
		info = info .. string.format(" offset %d", offset)
	end
	if parts.flow and parts.reth then
		tree:add(f.last_segment, rest(parts.flow + 4, 4))
	end
	if parts.reth then
		tree:add(f.vaddr, rest(parts.reth, 8))
		tree:add(f.rkey, rest(parts.reth + 8, 4))
		tree:add(f.length, rest(parts.reth + 12, 4))
		info = info .. string.format(" length %d", rest(parts.reth + 12, 4):uint())
	end
	if parts.aeth then
		info = info .. add_aeth(tree, rest(parts.aeth, 4))
	end
	if parts.entries then
		for at = parts.entries, math.min(rest:len(), parts.entries + payload_length) - 4, 4 do
			local again = bits(rest(at, 4):le_uint(), 11, 9)

			add_all_le(tree:add(rest(at, 4), "TID entry"), rest(at, 4),
				   "entry.slot", "entry.ctrl", "entry.repeat", "entry.pages")
			if again > 0 then
				info = info .. string.format(" repeat %d", again)
			end
		end
	end
	tree:add(f.payload_length, payload_length):set_generated()
	return info
end

function vhfi.dissector(tvb, pinfo, root)
	local found = ib_opcode()
	if not found or tvb:len() < found.offset + BTH_SIZE then
		return
	end

	local bth, start = tvb(found.offset, BTH_SIZE), found.offset + BTH_SIZE
	local opcode, qp, psn = OPCODES[bth(0, 1):uint()], bth(4, 4), bth(8, 4)
	local tree = root:add(vhfi, tvb(found.offset))

	tree:add(f.extended, qp)
	if not opcode then
		tree:add(f.qpn, qp)
		tree:add(f.psn, psn)
		return
	end
	tree:add(f.opcode, bth(0, 1))
	pinfo.cols.protocol = "vhfi"
	pinfo.cols.info = opcode.name

	local header_end = start + (opcode.tid and TID_HEADER_SIZE or 8)
	local payload_end = bits(tvb(4, 2):uint(), 0, 11) * 4 - ICRC_SIZE - bits(bth(1, 1):uint(), 4, 2)
	if math.min(payload_end, tvb:reported_len()) < header_end then
		tree:add_proto_expert_info(too_short)
		return
	elseif tvb:len() < header_end then
		tree:add_proto_expert_info(cut)
		return
	end

	-- vhfi.qpn and vhfi.psn are those of the verbs, so that one filter follows a request.
	if opcode.tid then
		qp = tvb(start + 32, 4)
		psn = opcode.tid.verbs_psn and tvb(start + opcode.tid.verbs_psn, 4) or psn
	end
	tree:add(f.qpn, qp)
	tree:add(f.psn, psn)
	pinfo.cols.info:append(string.format(" qpn 0x%x psn 0x%x", bits(qp:uint(), 0, 24),
					     bits(psn:uint(), 0, 31)))
	pinfo.cols.info:append(
		opcode.tid and add_tid(tree, opcode.tid, bth, tvb(start), payload_end - header_end)
		or add_opfn(tree, tvb(start, 8)))
end

register_postdissector(vhfi)
