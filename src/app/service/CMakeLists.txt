target_sources(mgs_app PRIVATE control.c folder.c inputs.c serve.c shift.c spool.c submit.c ticket.c)
