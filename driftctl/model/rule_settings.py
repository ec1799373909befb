"""Settings for the rules about calls and claims."""

from driftctl.model.forms import Form, setting


class RuleSettings:
    loop_repeats: int = setting(Form.COUNT, 3, "Times that a call and its result occur in a loop; twice is a retry")
    loop_window: int = setting(Form.COUNT, 8, "The latest calls among which they are counted")
    loop_wait_repeats: int = setting(Form.COUNT, 20, "The same count for a call that waits or polls")
    loop_wait_window: int = setting(Form.COUNT, 40, "The latest calls among which those are counted")
    loop_similarity: float = setting(Form.SHARE, 0.85, "The share of words that the inputs of a near-repeat share")
    loop_exempt_tools: tuple[str, ...] = setting(Form.NAMES, (), "Tools that may repeat freely; * matches anything")
    cycle_rounds: int = setting(Form.COUNT, 3, "Times that a sequence of calls goes round")
    cycle_length: int = setting(Form.COUNT, 5, "Calls in the longest such sequence")
    cycle_file_rounds: int = setting(Form.COUNT, 2, "Times that the files go from one state to another; 2 is A B A B")
    failure_repeats: int = setting(Form.COUNT, 3, "States of the files on which a check fails with one error")
    stagnant_inputs: int = setting(Form.COUNT, 3, "Different inputs in a row that get one error from a tool")
    standstill_calls: int = setting(Form.COUNT, 30, "Calls with no change to files in a standstill")
    standstill_new_share: float = setting(Form.SHARE, 0.2, "The share of new output lines that shows progress")
    streak_calls: int = setting(Form.COUNT, 8, "Calls without an error that make a note")
    streak_warning_calls: int = setting(Form.COUNT, 15, "Calls without an error that make a warning")

    thinking_similarity: float = setting(Form.SHARE, 0.8, "How alike repeated lines or blocks of reasoning are")
    thinking_lines: int = setting(Form.COUNT, 4, "Similar lines of reasoning in a row")
    thinking_window: int = setting(Form.COUNT, 100, "The latest lines among which repetition is measured")
    thinking_repeated_share: float = setting(Form.SHARE, 0.75, "The share of those that repeat an earlier one")
    thinking_blocks: int = setting(Form.COUNT, 3, "Similar blocks of reasoning in a row")
    thinking_block_size: int = setting(Form.COUNT, 100, "Characters in a block; shorter ones are stock phrases")

    claims_messages: int = setting(Form.COUNT, 20, "The latest messages whose claims are counted")
    claims_warning_ratio: float = setting(Form.SHARE, 0.3, "Calls per claim below which there is a warning")
    claims_error_ratio: float = setting(Form.SHARE, 0.1, "Calls per claim below which there is an error")
