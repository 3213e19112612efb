"""From an experiment's specification to validated variants, and from those to simulations."""
