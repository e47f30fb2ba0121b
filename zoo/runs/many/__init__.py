"""Many runs: benchmarks, their leaderboards, and tuning."""
