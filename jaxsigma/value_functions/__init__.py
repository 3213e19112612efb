"""How a value function is stored, evaluated and updated, so that no learner depends on that."""
