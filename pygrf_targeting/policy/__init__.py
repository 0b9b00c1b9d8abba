"""From a comparison of rules to a decision: costs, budgets, readable rules, several arms and doses."""
