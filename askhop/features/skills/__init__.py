"""Skills are folders of instructions in the open SKILL.md format, which the model loads when it needs one."""
