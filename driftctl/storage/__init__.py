"""The files in a store.

docs/store.md describes those that hold the history. These are the others, none of which holds any work:

- `scan.cache`, `scan.time`: the files' `stat` data from the last snapshot, and (as a modification time) when it began.
- `loose.cache`, `gc.size`: the sizes of the folders of loose objects, and of all objects after the last gc.
- Locks, held with `flock`: `lock` by writers, `upkeep.lock` by gc, purge, verify and repair, `analysis.lock` by the
  process that analyzes steps, and `storing.lock` by the one that stores deferred files.
- `paused`: exists while the guard is paused.
- `origin.json`: for a linked worktree, the store of the project whose mode, gate and limit it uses.
- `agents/`: the worktree in which each agent that has moved was last seen.
- `hooks-CLIENT.json`: the empty parts of a client's settings that predate the hooks, which uninstalling keeps.
- `export.lock`, `exporter.lock`, `export.wanted`: allow one export and one background exporter, and request an export.
- `alerts.on`: the `alerts.cost` threshold, while alerts are on.
- `held/`: one file for each held call. `audit.lock`: allows one audit command at a time.
- `watched`, `stops.seen`: when a dashboard page was last open, and the stops that were acknowledged there.
- `workshop-*`: where gc and purge build the new history.
- `unswept`, `lost`, `gc.failed`: a rewrite left old objects; what repair could not find; why gc last failed.

Some folders beside the stores are not stores: `check` (a cache), `daemons` and `dashboards` (sockets), `faults` (error
logs) and `brakes` (the runs and limits of Python brakes).
"""
