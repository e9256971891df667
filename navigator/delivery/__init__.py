"""What leaves the machine after the work: pull requests and notices."""
