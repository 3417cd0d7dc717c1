"""What a solve hands back: the solution, its exact counterpart and its pictures."""
