"""Settings for how the guard answers an agent."""

from driftctl.model.forms import Form, personal, setting


class GuardSettings:
    guard_mode: str = personal(Form.MODE, "hint", "The mode of a project for which `guard mode` has set none")
    guard_brief: bool = personal(Form.SWITCH, False, "Give the agent the brief at session start, not just the goal")
    guard_refusals: int = personal(Form.COUNT, 3, "Refusals of a repeated call before the run is stopped")
    guard_budget: int = personal(Form.CAP, 0, "Calls that a run may make where no limit has been learnt; 0 is any")
    guard_lock_wait: float = personal(Form.DURATION, 3.0, "How long a hook waits for a busy store")
    guard_off_goal_steps: int = setting(Form.COUNT, 3, "Off-goal steps in a row before the goal is quoted")
    guard_strict_subagents: tuple[str, ...] = personal(
        Form.NAMES, (), "Types of subagent that are sent back once if their work traces to nothing in the goal"
    )
    guard_exempt_subagents: tuple[str, ...] = setting(
        Form.NAMES, ("Explore", "Plan"), "Types of subagent whose work is not held against the goal"
    )
