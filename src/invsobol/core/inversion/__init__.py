"""The posterior of many observations at once: from the mixture, then corrected against the simulator."""
