void first(void), second(void);

int main(void)
{
    first();
    second();
    return 0;
}
