#include "analysis/waits/wait_rules.h"

#include <fnmatch.h>

#include "base/text.h"

const struct wait_rule wait_rules[] = {
    // Built on conditions, but for a result, for room or for a time.
    { RULE_WAITS_FOR_OTHER,
      .names = TEXTS("Future.result", "ApplyResult.get", "Queue.put", "std::*future*::get",
                     "std::*future*::wait*", "java.*Future*.get", "java.*Future.join",
                     "java.*Queue.put", "java.lang.Thread.sleep*", "Kernel#sleep",
                     "System.Threading.Thread.Sleep*", "System.Threading.Tasks.Task.*Wait*") },

    { RULE_CONTENDS, .futex = FUTEX_IS_LOCK,
      .names = TEXTS("*pthread_mutex_*lock*", "*lll_lock_wait*", "*::lock_contended",
                     "*::read_contended", "*::write_contended") },
    { RULE_CONTENDS, RULE_UNDER_MANAGED, .futex = FUTEX_IS_LOCK,
      .names = TEXTS("PyThread_acquire_lock*") },
    { RULE_CONTENDS, .futex = FUTEX_IN_RWLOCK, .names = TEXTS("*pthread_rwlock_*lock*") },
    { RULE_CONTENDS,
      .names = TEXTS("flock", "_PyMutex_Lock*", "_PyRecursiveMutex_Lock*", "Semaphore.acquire",
                     "Lock.acquire", "parking_lot::*::lock_*slow", "absl::*Mutex::Lock*",
                     "sync.(\\**Mutex).*Lock", "ObjectMonitor::enter*", "ObjectMonitor::EnterI",
                     "*Runtime*::monitorenter*", "SharedRuntime::*monitor_*",
                     "java.util.concurrent.*Lock.lock*", "java.*.Semaphore.acquire*",
                     "Thread::Mutex#*", "Monitor#*", "System.Threading.Monitor.*Enter*") },

    // Event loops, servers and pools.
    { RULE_IDLES,
      .names = TEXTS("epoll_wait", "epoll_pwait*", "do_epoll_wait", "uv__io_poll",
                     "runtime.netpoll", "g_main_context_poll*", "accept", "accept4", "do_accept",
                     "*.Accept", "java.*.ThreadPoolExecutor.getTask",
                     "java.*.ForkJoinPool.awaitWork", "*gomp_*barrier_wait*", "__kmp_suspend*",
                     "rayon_core::sleep::*", "tokio::runtime::*park*", "Server.serve_forever",
                     "Arbiter.sleep", "Arbiter.wait_for_signals", "SyncWorker.wait",
                     "Pool._wait_for_updates", "*ManagerThread.wait_result_broken_or_wakeup") },
    { RULE_IDLES, RULE_INNERMOST, .names = TEXTS("_worker", "WorkerThread.run", "Hub.run") },
    { RULE_IDLES, RULE_SELECTING,
      .names = TEXTS("BaseEventLoop._run_once", "BaseServer.serve_forever") },

    // Conditions and queues, and the end of other threads.
    { RULE_IDLES, RULE_WITHOUT_LIBRARY,
      .names = TEXTS(
          "*pthread_cond_*wait*", "*sem_wait*", "*sem_timedwait*", "*sem_clockwait*",
          "*pthread_*join*", "*pthread_barrier_wait*", "std::*Condvar::wait*",
          "std::*thread::park*", "std::sync::mp?c::*::recv*", "sigwait*", "*sigtimedwait*",
          "sigsuspend", "pause", "Condition.wait*", "Event.wait", "Barrier.wait", "*Queue.get",
          "_queue_SimpleQueue_get*", "Queue.join", "Thread.join", "_shutdown", "java.*Queue.take",
          "java.*Queue.poll", "java.lang.Object.wait*", "java.*.await*", "java.lang.Thread.join",
          "Thread::Queue#pop", "Thread#join", "Thread::ConditionVariable#wait",
          "System.Threading.Monitor.Wait", "sync.(\\*WaitGroup).Wait", "sync.(\\*Cond).Wait") },
    { RULE_IDLES, RULE_FROM_OWN,
      .names = TEXTS("runtime.chanrecv?", "runtime.selectgo", "runtime.block", "*joinall*",
                     "GreenPool.waitall", "GreenThread.wait") },

    { RULE_PARKS, .names = TEXTS("_PyParkingLot_Park", "_PySemaphore_Wait") },
    { RULE_RUNS_LOOP,
      .names = TEXTS("Handle._run", "uv_run", "ev_run", "event_base_loop", "*gevent*Greenlet*run",
                     "Greenlet.run", "GreenThread.main", "tokio::*::Context::run_task*",
                     "io.netty.*.runAllTasks", "io.netty.*.processSelectedKeys") },
    { RULE_LEAVES_LOOP, .names = TEXTS("InteractiveShell.run_code", "BaseProcess._bootstrap") },
    { 0 },
};

int wait_rule_find(const struct tables *tables, struct function_row function)
{
    const char *name = tables_text(tables, function.name);
    for (int i = 0; wait_rules[i].names; i++) {
        for (const char *const *pattern = wait_rules[i].names; *pattern; pattern++) {
            if ((**pattern == '*' || **pattern == *name) && !fnmatch(*pattern, name, 0))
                return i;
        }
    }
    return -1;
}
