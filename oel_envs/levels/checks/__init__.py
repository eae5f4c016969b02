"""`check_level_env`, which tells the author of a level environment what the trainers would stumble on."""
