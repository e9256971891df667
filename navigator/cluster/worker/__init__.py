"""The process that runs jobs for a navigator on another machine."""
