from handrail.config.skills.discovery import skill_file as skill_file
