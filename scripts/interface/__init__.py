"""The public interface as lists of facts, one a line, which interface/*.txt must equal."""
