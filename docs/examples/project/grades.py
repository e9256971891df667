"""Summaries of test scores."""


def average(scores):
    """The mean of the scores."""
    return sum(scores) // len(scores)


def passed(scores, pass_mark=50):
    """The scores that reach the pass mark."""
    return [score for score in scores if score >= pass_mark]
