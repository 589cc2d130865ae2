"""A store with thousands of runs and long names."""

import lasthop

LONG_AGENT = "accounts-payable-reconciliation-agent-for-the-european-subsidiaries-and-their-vendors"
LONG_SESSION = "workspace_7f3a9c2e4b1d_conversation_with_the_finance_department_about_the_closing_of_the_fourth_quarter"


def crowd(*, runs, looping):
    """The last ones loop. Gives the id of one of those."""
    look = lasthop.tool(effect="read", name="look")(lambda: "the same")
    for number in range(runs):
        with lasthop.run(LONG_AGENT, session=LONG_SESSION, task=f"task-{number}") as run:
            for _ in range(3 if number >= runs - looping else 0):
                look()
    assert lasthop.flush(60)
    return run.id
