// Who is behind a wake-up: the thread on this CPU, or an interrupt that merely came by.
//
// A packet between local sockets is neither. A soft interrupt delivers it, mostly at once on the
// sender's CPU, but with whatever else is pending, and under load on a kernel thread. So each
// packet is followed from the queue to its delivery, and what it wakes is its sender's doing.
#pragma once

#include "bpf/task.h"

enum { KERNEL_STACK_BYTES = 32 << 10, PACKET_SLOT_BITS = 12 };

struct packet {
    u64 address;
    u64 device; // One that is dropped stays here, and a network card may be next to use its
                // address.
    struct waker sender;
};

// What a CPU is delivering.
struct delivery {
    struct packet packet;
    u32 tid;        // Of the task on which that runs.
    u32 interrupts; // That have broken into it, and have not returned.
};

// By a hash of the address. One that is pushed out has no sender.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1 << PACKET_SLOT_BITS);
    __type(key, u32);
    __uint(value_size, sizeof(struct packet));
} queued_packets SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, u32);
    __uint(value_size, sizeof(struct delivery));
} deliveries SEC(".maps");

struct sk_buff {
    void *dev;
} __attribute__((preserve_access_index));

walk_inline struct packet *slot_of_packet(u64 address)
{
    u32 slot = address * 0x9e3779b97f4a7c15 >> (64 - PACKET_SLOT_BITS);
    return bpf_map_lookup_elem(&queued_packets, &slot);
}

walk_inline u64 device_of_packet(u64 address)
{
    return (u64)BPF_CORE_READ((struct sk_buff *)address, dev);
}

walk_inline struct delivery *current_delivery(void)
{
    u32 key = 0;
    return bpf_map_lookup_elem(&deliveries, &key);
}

// An interrupt runs on a stack of its own, unless it came in user mode, and then the saved
// registers are those of no system call. `here` is any address on the stack in use.
walk_inline bool in_interrupt(struct task_struct *task, u64 here)
{
    if (here - (u64)BPF_CORE_READ(task, stack) >= KERNEL_STACK_BYTES)
        return true;
    return saved_registers_of(task)->system_call < 0 && !(task->flags & (PF_KTHREAD | PF_EXITING));
}

// `stack_address` is any on the stack in use.
walk_inline struct waker current_waker(struct shared_tables *tables, void *stack_address)
{
    struct task_struct *current = bpf_get_current_task_btf();
    const struct delivery *delivery = current_delivery();
    if (delivery && delivery->packet.address && delivery->tid == (u32)current->pid)
        return delivery->interrupts ? (struct waker){ .kind = WOKEN_BY_INTERRUPT }
                                    : delivery->packet.sender;

    u64 here = 0;
    bpf_probe_read_kernel(&here, sizeof(here), &stack_address); // Makes a number of the pointer.
    if (!current->pid || in_interrupt(current, here))
        return (struct waker){ .kind = WOKEN_BY_INTERRUPT };
    u32 pid = task_pid(current);
    return current_is_selected(tables, pid)
               ? (struct waker){ WOKEN_BY_THREAD, pid, task_tid(current) }
               : (struct waker){ .kind = WOKEN_FROM_OUTSIDE };
}

// A packet that is forwarded, or that the kernel sends in answer, keeps the first one's sender.
SEC("?raw_tp/netif_rx")
int on_packet_queued(u64 *arguments)
{
    struct shared_tables *tables = shared_tables();
    struct packet *slot = slot_of_packet(arguments[0]);
    if (!tables || !slot)
        return 0;
    slot->sender = current_waker(tables, arguments);
    slot->device = device_of_packet(arguments[0]);
    slot->address = arguments[0];
    return 0;
}

// A bridge hands the same packet in a second time.
SEC("?raw_tp/netif_receive_skb")
int on_packet_received(u64 *arguments)
{
    u64 address = arguments[0];
    struct delivery *delivery = current_delivery();
    struct packet *slot = slot_of_packet(address);
    if (!delivery || !slot)
        return 0;
    if (slot->address == address && slot->device == device_of_packet(address)) {
        *delivery = (struct delivery){ *slot, (u32)bpf_get_current_pid_tgid(), 0 };
        slot->address = 0;
    } else if (delivery->packet.address != address) {
        delivery->packet.address = 0;
    }
    return 0;
}

SEC("?raw_tp/napi_poll")
int on_queue_delivered(u64 *arguments)
{
    struct delivery *delivery = current_delivery();
    if (delivery)
        delivery->packet.address = 0;
    return 0;
}

// User space attaches these two to each kind of interrupt that can wake a thread.
SEC("?raw_tp")
int on_interrupt(u64 *arguments)
{
    struct delivery *delivery = current_delivery();
    if (delivery)
        delivery->interrupts++;
    return 0;
}

SEC("?raw_tp")
int on_interrupt_end(u64 *arguments)
{
    struct delivery *delivery = current_delivery();
    if (delivery && delivery->interrupts)
        delivery->interrupts--;
    return 0;
}
