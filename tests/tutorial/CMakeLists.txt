mgs_program_test(tutorial tutorial_test.py Tutorial)
