// Three threads take turns at a mutex whose holder writes slowly, beside a pool with no work.
#include <pthread.h>
#include <unistd.h>

#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <thread>
#include <vector>

static std::mutex journal, queue;
static std::condition_variable has_work;
static bool is_done;

__attribute__((noinline)) static void append_to_journal()
{
    std::lock_guard<std::mutex> held(journal); // cause
    usleep(4000);
}

static void serve()
{
    pthread_setname_np(pthread_self(), "server");
    for (int i = 0; i < 60; i++) {
        append_to_journal();
        usleep(300);
    }
}

static void await_work()
{
    pthread_setname_np(pthread_self(), "pool");
    std::unique_lock<std::mutex> held(queue);
    has_work.wait(held, [] { return is_done; });
}

int main()
{
    printf("%p\n", (void *)&journal);
    std::vector<std::thread> pool, servers;
    pool.reserve(12);
    servers.reserve(3);
    for (int i = 0; i < 12; i++)
        pool.emplace_back(await_work);
    for (int i = 0; i < 3; i++)
        servers.emplace_back(serve);
    for (auto &thread : servers)
        thread.join();
    queue.lock();
    is_done = true;
    queue.unlock();
    has_work.notify_all();
    for (auto &thread : pool)
        thread.join();
}
