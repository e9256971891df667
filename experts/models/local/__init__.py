"""The embedded model: llama.cpp's server in a child process, and the weights that it loads."""
