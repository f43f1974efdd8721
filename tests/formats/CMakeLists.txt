mgs_program_test(formats read_test.py Forms Matlab Refusals Large)
mgs_program_test(formats write_test.py Outputs Ranks Interrupted)
mgs_program_test(formats queue_test.py Queued)
