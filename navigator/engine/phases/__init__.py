"""The actions of the transition table, by phase. An action's return type lists the events that it can lead to."""
