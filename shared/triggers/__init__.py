"""What starts a load, and the queues that share it out."""
