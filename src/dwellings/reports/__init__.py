"""Pages, tables and pictures made from results."""
