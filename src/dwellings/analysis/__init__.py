"""From footprints to answers: counts, people, change, and faults in labels."""
