"""Sums of tokens and cost."""

from frontier.model.reports import Usage


def sum_usage(a: Usage, b: Usage) -> Usage:
    cost = (a.cost_usd or 0.0) + (b.cost_usd or 0.0)
    return Usage(a.input_tokens + b.input_tokens, a.output_tokens + b.output_tokens, cost)


def usage_since(spent: Usage, total: Usage) -> Usage:
    """Return this call's part of a session's running total. A total that went down started again from nothing."""
    cost = None if total.cost_usd is None else total.cost_usd - (spent.cost_usd or 0.0)
    if 0 < total.input_tokens < spent.input_tokens or round(cost or 0.0, 9) < 0:  # an agent may give only one of them
        return total
    return Usage(
        max(total.input_tokens - spent.input_tokens, 0),
        max(total.output_tokens - spent.output_tokens, 0),
        None if cost is None else max(cost, 0.0),
    )
