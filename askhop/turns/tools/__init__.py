"""Tools as one turn uses them: the guards around a call, and tasks over a whole document."""
