// Runs its arguments as a command. Only its library, which -DLIBRARY builds, shows that it might.
#include <unistd.h>

int hand_over(char **command);

#ifdef LIBRARY
int hand_over(char **command)
{
    return execvp(command[0], command);
}
#else
int main(int argc, char **argv)
{
    return argc > 1 ? hand_over(argv + 1) : 0;
}
#endif
