// Where each language keeps what is installed, and which packages everyone knows.
#include <ctype.h>
#include <string.h>

#include "analysis/own/internal.h"
#include "base/text.h"

static const struct package_folder {
    const char *language; // NULL for any, since packages hold native code too.
    const char *folder;
    u8 skipped, parts; // Of the path after it: those before the package's name, and those of it.
} package_folders[] = {
    { NULL, "/site-packages/", 0, 1 },
    { NULL, "/dist-packages/", 0, 1 },
    { NULL, "/node_modules/", 0, 1 },
    { NULL, "/gems/", 0, 1 },
    { "javascript", "/usr/share/nodejs/", 0, 1 },
    { "ruby", "/vendor_ruby/", 0, 1 },
    { "php", "/vendor/", 0, 2 },
    { "perl", "/local/lib/perl5/", 0, 1 },
    { "perl", "/site_perl/", 0, 1 },
    { "perl", "/vendor_perl/", 0, 1 },
    { "beam", "/deps/", 0, 1 },
    { "", "/pkg/mod/", 0, 3 },
    { "", "/vendor/", 0, 1 },
    { "", "/third_party/", 0, 1 },
    { "", "/_deps/", 0, 1 },
    { "", "/registry/src/", 1, 1 },
    { "", "/git/checkouts/", 0, 1 },
};

static const char *after_parts(const char *path, u32 count)
{
    for (const char *slash; count && (slash = strchr(path, '/')); count--)
        path = slash + 1;
    return path;
}

// It ends at a version, or at the extension of a package that is one file.
static struct bytes name_at(const char *start, u32 parts)
{
    const char *last = after_parts(start, parts - 1 + (*start == '@'));
    const char *end = last + strcspn(last, strchr(last, '/') ? "/" : ".");
    for (const char *at = start + (*start == '@'); at < end; at++) {
        if (*at == '@' || (*at == '-' && isdigit((u8)at[1])))
            end = at;
    }
    return (struct bytes){ (const u8 *)start, (size_t)(end - start) };
}

struct bytes package_in_path(const char *path, const char *language)
{
    const struct package_folder *innermost = NULL;
    const char *rest = path;
    for (size_t i = 0; i < array_count(package_folders); i++) {
        const struct package_folder *known = &package_folders[i];
        if (known->language && !text_equal(known->language, language))
            continue;
        for (const char *at = rest - (rest > path); (at = strstr(at, known->folder));) {
            innermost = known;
            rest = at + strlen(known->folder);
            at = rest - 1;
        }
    }
    return innermost ? name_at(after_parts(rest, innermost->skipped), innermost->parts)
                     : (struct bytes){ 0 };
}

bool package_is_known(const char *name)
{
    static const char known[] =
        // Python: servers and runners, frameworks, and what they are built on.
        " gunicorn uvicorn uvloop hypercorn daphne granian waitress cheroot gevent eventlet "
        "greenlet zope celery kombu billiard rq dramatiq pytest _pytest pluggy py iniconfig xdist "
        "execnet coverage pytest_cov pytest_asyncio pytest_django hypothesis mock IPython "
        "ipykernel ipykernel_launcher jupyter_client traitlets zmq debugpy prompt_toolkit jedi "
        "pygments stackline "
        "pytest_stackline django asgiref sqlparse rest_framework whitenoise flask werkzeug jinja2 "
        "markupsafe itsdangerous blinker click typer fastapi starlette pydantic pydantic_core "
        "annotated_types annotated_doc typing_inspection anyio sniffio h11 h2 httptools "
        "websockets aiohttp yarl multidict tornado twisted sanic falcon bottle pyramid trio grpc "
        "google sqlalchemy psycopg psycopg2 asyncpg pymysql MySQLdb pymongo redis requests urllib3 "
        "httpx httpcore certifi idna charset_normalizer boto3 botocore sentry_sdk opentelemetry "
        "ddtrace prometheus_client numpy pandas scipy sklearn pyarrow polars torch tensorflow jax "
        "numba matplotlib PIL lxml yaml orjson cryptography cffi dateutil pytz attr attrs six rich "
        "tqdm packaging setuptools pkg_resources _distutils_hack typing_extensions "
        // JavaScript
        "express koa fastify next react react-dom lodash jest mocha vitest ts-node tsx pm2 "
        // Ruby
        "bundler rake rack rackup puma unicorn webrick sinatra sidekiq rspec-core minitest "
        "railties activesupport activerecord activemodel actionpack actionview zeitwerk bootsnap "
        // PHP
        "composer laravel/framework phpunit/phpunit ";
    return text_has_word(known, (struct bytes){ (const u8 *)name, strlen(name) });
}

// These runtimes keep no path with their code, so its name has to tell.
static const struct known_names {
    const char *language;
    const char *const *system, *const *libraries;
} known_names[] = {
    { "java", TEXTS("kotlin.", "kotlinx.", "scala.", "clojure.", "groovy."),
      TEXTS("org.springframework.", "org.apache.", "org.eclipse.", "org.hibernate.", "org.jboss.",
            "org.glassfish.", "org.junit.", "org.testng.", "org.gradle.", "org.codehaus.",
            "org.slf4j.", "org.postgresql.", "org.h2.", "org.openjdk.", "jakarta.", "io.netty.",
            "io.grpc.", "io.vertx.", "io.undertow.", "io.quarkus.", "io.micronaut.",
            "io.micrometer.", "io.opentelemetry.", "reactor.", "akka.", "okhttp3.", "okio.",
            "ch.qos.", "com.fasterxml.", "com.google.", "com.zaxxer.", "com.mysql.",
            "net.bytebuddy.") },
    { "dotnet", TEXTS("System.", "Microsoft.", "Internal.", "Interop", "FSharp."),
      TEXTS("Newtonsoft.", "Npgsql.", "Dapper.", "Serilog.", "NLog.", "Xunit.", "NUnit.", "Grpc.",
            "Google.", "StackExchange.") },
    { "beam",
      TEXTS("erlang:", "erl_", "erts_", "init:", "prim_", "gen:", "gen_", "proc_lib:", "sys:",
            "supervisor:", "application", "code:", "code_server:", "file:", "file_",
            "filename:", "io:", "io_lib", "lists:", "maps:", "sets:", "gb_", "ord",
            "dict:", "queue:", "ets:", "binary:", "string:", "unicode",
            "re:", "rand:", "timer:", "logger", "inet", "ssl", "escript:", "Elixir.Kernel",
            "Elixir.Enum", "Elixir.Stream", "Elixir.String", "Elixir.List", "Elixir.Map",
            "Elixir.Keyword", "Elixir.GenServer", "Elixir.Task", "Elixir.Code", "elixir"),
      TEXTS("cowboy", "ranch", "Elixir.Phoenix.", "Elixir.Plug.", "Elixir.Ecto.", "Elixir.Bandit.",
            "Elixir.Jason.", "Elixir.Mix.", "Elixir.ExUnit.") },
};

struct placement place_managed(const struct tables *tables, struct function_row function)
{
    const char *language = tables_text(tables, function.language);
    const char *name = tables_text(tables, function.name);
    struct bytes package = package_in_path(tables_text(tables, function.file), language);
    if (package.size)
        return (struct placement){ ORIGIN_LIBRARY, package };
    for (size_t i = 0; i < array_count(known_names); i++) {
        if (!text_equal(language, known_names[i].language))
            continue;
        if (text_starts_with_any(name, known_names[i].libraries))
            return (struct placement){ .origin = ORIGIN_LIBRARY };
        if (text_starts_with_any(name, known_names[i].system))
            return (struct placement){ .origin = ORIGIN_SYSTEM };
        if (!function.file && text_equal(language, "dotnet")) // It has no PDB.
            return (struct placement){ .origin = ORIGIN_OWN };
    }
    // A dataclass's methods are compiled from a string, and a decorator's zone has a frame.
    bool is_generated = text_starts_with(name, "__create_fn__.") || text_equal(name, "<zone>");
    bool is_ours = text_starts_with(tables_text(tables, function.short_file), "stackline/_");
    return (struct placement){ .origin =
                                   is_generated || is_ours || language_is_library(tables, function)
                                       ? ORIGIN_SYSTEM
                                       : ORIGIN_OWN };
}
