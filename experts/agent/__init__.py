"""The expert's loop: ask the model, run its tools, record each step."""
