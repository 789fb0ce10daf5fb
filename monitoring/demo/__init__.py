"""A synthetic lender with planted problems, to try Fairwatch on."""
