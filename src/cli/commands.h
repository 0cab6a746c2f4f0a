// Each command gets its own name as argv[0], and returns the exit status.
#pragma once

int command_agent(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_dump(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_record(int argc, char **argv);
int command_top(int argc, char **argv);
int command_export(int argc, char **argv);
int command_view(int argc, char **argv);
int command_import(int argc, char **argv);
int command_info(int argc, char **argv);
int command_report(int argc, char **argv);
