from handrail.check.inspection.descriptions import Row as Row
from handrail.check.inspection.descriptions import sections as sections
