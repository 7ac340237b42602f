"""The ranker: randomised trees that correct the analytical model's choice among a loop's schedules."""
