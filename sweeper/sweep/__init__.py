"""One pass: it reads the cluster, makes a plan, and carries the plan out.

Start with `sweep`, which builds the parts. `states` draws the life of a task, and `executor` moves tasks through it.
"""
