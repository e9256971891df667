"""The actions of the transition table, a module for each phase. Each returns the event that it led to."""
