// Parallel loops through LLVM's runtime, which calls ITT wherever a collector lets it.
#include <stdio.h>

int main(void)
{
    long sum = 0;
    for (int round = 0; round < 3; round++) {
#pragma omp parallel num_threads(2)
        {
#pragma omp for schedule(dynamic) reduction(+ : sum)
            for (int i = 0; i < 100; i++)
                sum += i;
#pragma omp critical
            sum++;
        }
    }
    printf("%ld\n", sum);
}
