# SPDX-License-Identifier: GPL-2.0
"""One guest as a scenario sees it: memory, completions, events, counters and traces."""

import re
from collections import defaultdict, deque, namedtuple
from dataclasses import replace

from harness.lab import SLOWDOWN, wait_until
from harness.memory import GUARD, Block, Span, literal
from harness.verbs import ALL_ACCESS, MIB, PAGE, Event, PortState, Status, WcFlag
from harness.verbs_shell import WAIT_MS, VerbsShell

COUNTERS = "/sys/class/infiniband/vhfi_0/ports/1/hw_counters"
DEBUGFS = "/sys/kernel/debug/vhfi/vhfi_0"
PARAMETERS = "/sys/module/vhfi/parameters"
TRACING = "/sys/kernel/tracing"
NOTHING_IN_USE = dict(flows_used=0, flow_waiters=0, slots_used=0, slot_waiters=0)

# A kernel that checks each DMA mapping is slow to register memory.
_ARENA_SIZE = 48 // SLOWDOWN * MIB
_CQ_SIZE = 8192
_TRACE_LINE = re.compile(r": (vhfi_\w+): +(\[vhfi_0\] (?:qpn (0x[0-9a-f]+))?.*)")

Completion = namedtuple("Completion", "id status opcode byte_len imm flags qpn src_qp slid")
Mapping = namedtuple("Mapping", "start offset")
Arena = namedtuple("Arena", "start end lkey rkey mr")


class TraceEvent(namedtuple("TraceEvent", "name qpn text")):
    def value(self, field):
        """The number that follows a field's name."""
        return int(re.search(rf" {field} (\w+)", self.text)[1], 0)


class Host:
    """A guest's verbs shell. The shell and its first MR are reused by later scenarios."""

    with_inv = WcFlag.WITH_INV

    def __init__(self, node):
        self.node = node
        self.shell = VerbsShell(node)
        self.others = []
        self.lid, self.guid, _, self.pid = self.numbers("port")
        self._first_arena = self._map(_ARENA_SIZE)
        self.put(f"{COUNTERS}/lifespan", 0)

    def __repr__(self):
        return self.node.name

    def begin(self):
        self._arena = self._first_arena
        self._free = self._arena.start
        self._restore = {}
        self.blocks = []
        self.changed = set()
        self.completions = []
        self._unclaimed = defaultdict(deque)
        self._queues = {}
        # Other tests may have pulled the cable since the last scenario.
        self.shell.tell("events", 0, 0)
        self.cq = self.create_cq(_CQ_SIZE)
        self.zero_counters()

    def end(self):
        """Start destroying the scenario's objects and restoring the files that it wrote."""
        self.shell.tell("clean", self._first_arena.mr)
        for path, value in self._restore.items():
            self.shell.tell("put", path, value)
        self.shell.start()

    def ask(self, *words):
        """Run a command, after the commands that are queued on either node."""
        for other in self.others:
            other.shell.wait()
        return self.shell.ask(*words)

    def numbers(self, *words):
        return [int(word) for word in self.ask(*words).split()]

    def _records(self, *words):
        return [[int(number) for number in record.split(",")]
                for record in self.ask(*words).split()]

    # Memory

    def _map(self, size):
        start, _ = self.numbers("map", size)
        return Arena(start, start + size, *self.numbers("register", start, size, ALL_ACCESS))

    def buffer(self, size, offset=0):
        """Allocate a buffer of unique data between guard bytes, `offset` bytes into a page."""
        room = -(-(PAGE + offset + size + GUARD) // PAGE) * PAGE
        if self._free + room > self._arena.end:
            self._arena = self._map(max(room, _ARENA_SIZE))
            self._free = self._arena.start
        addr = self._free + PAGE + offset
        self._free += room
        self.blocks.append(Block(self, addr, size))
        return Span(self.blocks[-1], addr, size, *self._arena[2:])

    def word(self, value, offset=0):
        """Allocate an 8-byte target for atomic operations."""
        span = self.buffer(8, offset)
        span.store(literal(value.to_bytes(8, "little")))
        return span

    def register(self, span, access=ALL_ACCESS):
        """Register a new MR for the span, and return the span with that MR's keys."""
        lkey, rkey, mr = self.numbers("register", span.addr, span.size, access)
        return replace(span, lkey=lkey, rkey=rkey, mr=mr)

    def deregister(self, span):
        self.ask("destroy", span.mr)

    def mappings(self):
        """The rings that the verbs shell shares with the driver. A send ring's offset is high."""
        lines = [line.split() for line in self.get("/proc/self/maps").splitlines()]
        return {Mapping(int(words[0].partition("-")[0], 16), int(words[2], 16))
                for words in lines if words and "uverbs" in words[-1] and "w" in words[1]}

    # Completions and events

    def create_cq(self, size):
        return self.numbers("cq", size)[0]

    def expect_completion(self, id, queue):
        self._queues[id] = queue

    def poll(self, cq, count=0):
        found = [Completion(id, Status(status), *rest)
                 for id, status, *rest in self._records("poll", cq, count, WAIT_MS)]
        for completion in found:
            assert completion.id in self._queues, f"nothing awaits {completion}"
            self._unclaimed[self._queues.pop(completion.id)].append(completion)
        self.completions += found
        return found

    def take(self, cq, queue, count):
        """Wait for a queue's next completions."""
        ready = self._unclaimed[queue]
        while len(ready) < count:
            assert self.poll(cq, 1), (f"{self}: waited for {count} completions and got "
                                      f"{list(ready)}\n{self.get(f'{DEBUGFS}/qps')}")
        return [ready.popleft() for _ in range(count)]

    def unclaimed(self):
        self.poll(self.cq)
        return [completion for ready in self._unclaimed.values() for completion in ready]

    def events(self, count=0):
        """Wait for `count` asynchronous events, and return all pending as (name, QPN or 0)."""
        return [(Event(kind).name, qpn)
                for kind, qpn in self._records("events", count, WAIT_MS)]

    @property
    def port_state(self):
        return PortState(self.numbers("port")[2]).name

    # The driver's files

    def get(self, path):
        return self.ask("get", path).replace("\x1e", "\n")

    def kernel_log(self):
        """Return the kernel's messages since the last call."""
        return self.ask("log").replace("\x1e", "\n")

    def put(self, path, value):
        self.ask("put", path, value)

    def _put_until_end(self, path, value):
        if path not in self._restore:
            self._restore[path] = self.get(path).strip()
        self.put(path, value)

    def set_parameters(self, **values):
        for name, value in values.items():
            self._put_until_end(f"{PARAMETERS}/{name}", value)

    def totals(self):
        words = self.ask("directory", COUNTERS).split()
        return {name: int(value) for name, value in zip(words[::2], words[1::2])
                if name != "lifespan"}

    def zero_counters(self):
        self._zero = self.totals()

    def counter(self, name):
        """Return a counter's increase in this scenario, or since zero_counters()."""
        return int(self.get(f"{COUNTERS}/{name}")) - self._zero[name]

    def await_counter(self, name, value):
        wait_until(lambda: self.counter(name) >= value, f"{self}'s {name} to reach {value}")

    def tid_usage(self):
        lines = dict(line.split()[:2] for line in self.get(f"{DEBUGFS}/tid").splitlines() if line)
        return {name: int(lines[name]) for name in NOTHING_IN_USE}

    def start_trace(self, *events):
        """Enable trace events for this scenario. Each is "system" or "system/event"."""
        self.get(f"{TRACING}/trace_pipe")
        for event in events:
            self._put_until_end(f"{TRACING}/events/{event}/enable", 1)

    def trace(self):
        """The events since the last call, from trace_pipe."""
        text = self.get(f"{TRACING}/trace_pipe")
        assert "LOST" not in text
        return [TraceEvent(name, int(qpn, 16) if qpn else None, body)
                for name, body, qpn in _TRACE_LINE.findall(text)]
