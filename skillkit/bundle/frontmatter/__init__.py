"""The frontmatter of a SKILL.md: parsing it leniently, and what it says."""
