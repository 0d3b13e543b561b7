from skillkit.errors import SkillkitError
from skillkit.loader import LoadedSkill, Skills, load

__version__: str
__all__ = ["LoadedSkill", "SkillkitError", "Skills", "__version__", "load"]
