"""A language model that writes the cost of a kernel digit by digit. docs/token-model.md describes it.

Beam search over the digits gives a distribution, whose median is the answer. The interval's ends are set so
that each misses 5% of validation cases. Names, comments and layout never reach the prompt. The logarithms,
the baselines and the head that shares mass among neighbouring digits are ours, and not LLMulator's.
"""
