"""Kernels whose candidates look cheap in a young process, and cost more in the long run."""

queue = []
heap = [[n] for n in range(300_000)]
kept = []


def direct():
    return sum(range(20))


def queued():
    queue.append(20)
    if len(queue) == 200_000:
        for size in queue:
            sum(range(size))
            sum(range(size // 4))
        queue.clear()


def untracked():
    kept.append(str(len(kept)))
    if len(kept) == 2_000_000:
        kept.clear()


def tracked():
    kept.append([])
    if len(kept) == 2_000_000:
        kept.clear()
