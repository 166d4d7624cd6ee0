"""Speech cue compensation, after Jenkins & Tupper."""
