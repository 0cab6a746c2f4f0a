// Stands where Tracy's viewer would: connects to the client, and prints the zones, messages and
// plots that it sends. Its arguments are the port and the number of lines to wait for. The layouts
// are those of Tracy's own headers.
#include <arpa/inet.h>
#include <common/TracyProtocol.hpp>
#include <common/TracyQueue.hpp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <lz4.h>
#include <map>
#include <string>
#include <unistd.h>
#include <vector>

// From 0.14 on, small times and sizes take fewer bytes.
#if __has_include(<client/TracyMangle.hpp>)
#define HAS_SHORT_FORMS
#endif

using namespace tracy;

static int connection;
static std::map<uint64_t, std::string> strings;
static std::map<uint64_t, QueueSourceLocation> locations;
static std::vector<uint64_t> locations_asked;
static int unanswered;

struct line {
    uint32_t thread;
    std::string what, text;
    uint64_t name, location;
};
static std::vector<line> lines;

static void receive(void *data, size_t size)
{
    if (recv(connection, data, size, MSG_WAITALL) != (ssize_t)size)
        exit(1);
}

static void ask(ServerQuery type, uint64_t address)
{
    ServerQueryPacket query = { type, address, 0 };
    send(connection, &query, sizeof(query), 0);
    unanswered++;
}

static void take_begin(uint32_t thread, uint64_t location)
{
    lines.push_back({ thread, "begin", "", 0, location });
    locations_asked.push_back(location);
    ask(ServerQuerySourceLocation, location);
}

static void take_item(const QueueItem &item, const std::string &text)
{
    static uint32_t thread;
    static size_t locations_seen;
    char number[32];
    switch (item.hdr.type) {
    case QueueType::ThreadContext:
        thread = item.threadCtx.thread;
        break;
    case QueueType::ZoneBegin:
        return take_begin(thread, item.zoneBegin.srcloc);
#ifdef HAS_SHORT_FORMS
    case QueueType::ZoneBegin32:
        return take_begin(thread, item.zoneBegin32.srcloc);
    case QueueType::ZoneBegin16:
        return take_begin(thread, item.zoneBegin16.srcloc);
    case QueueType::ZoneEnd32:
    case QueueType::ZoneEnd16:
#endif
    case QueueType::ZoneEnd:
        lines.push_back({ thread, "end" });
        break;
    case QueueType::SourceLocation:
        unanswered--;
        locations[locations_asked[locations_seen++]] = item.srcloc;
        for (uint64_t address : { item.srcloc.name, item.srcloc.function, item.srcloc.file })
            ask(ServerQueryString, address);
        break;
    case QueueType::ZoneText:
        lines.push_back({ thread, "text", text });
        break;
    case QueueType::Message:
        if (text.rfind("TRACY: ", 0) != 0) // The client's own.
            lines.push_back({ thread, "message", text });
        break;
    case QueueType::PlotDataDouble:
        snprintf(number, sizeof(number), "%g", item.plotDataDouble.val);
        lines.push_back({ thread, "plot", number, item.plotDataDouble.name });
        ask(ServerQueryPlotName, item.plotDataDouble.name);
        break;
    default:
        break;
    }
}

static void take_frame(const char *at, const char *end)
{
    static std::string text;
    while (at < end) {
        QueueItem item;
        size_t item_size = QueueDataSize[(uint8_t)*at];
        memcpy(&item, at, item_size);
        at += item_size;
        QueueType type = item.hdr.type;
        bool is_single = type == QueueType::SingleStringData || type == QueueType::SecondStringData;
        size_t size = 0, width = is_single || type >= QueueType::StringData ? 2 : 0, least = 0;
#ifdef HAS_SHORT_FORMS
        if (type == QueueType::SingleStringData8 || type == QueueType::SecondStringData8)
            width = 1;
        least = is_single ? ProtocolOffset8Bit : 0;
#endif
        if (!width) {
            take_item(item, text);
            continue;
        }
        memcpy(&size, at, width);
        text.assign(at + width, least + size);
        at += width + text.size();
        if (type == QueueType::StringData || type == QueueType::PlotName) {
            strings[item.stringTransfer.ptr] = text;
            unanswered--;
        }
    }
}

static void greet(int port)
{
    sockaddr_in address = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
    while (connection = socket(AF_INET, SOCK_STREAM, 0),
           connect(connection, (sockaddr *)&address, sizeof(address)) < 0) {
        close(connection);
        usleep(10000);
    }
    uint32_t version = ProtocolVersion;
    send(connection, HandshakeShibboleth, HandshakeShibbolethSize, MSG_MORE);
    send(connection, &version, sizeof(version), 0);
    HandshakeStatus status;
    WelcomeMessage welcome;
    receive(&status, sizeof(status));
    receive(&welcome, sizeof(welcome));
    OnDemandPayloadMessage payload;
    if (welcome.flags & WelcomeFlag::OnDemand)
        receive(&payload, sizeof(payload));
}

int main(int count, char **arguments)
{
    alarm(120);
    greet(atoi(arguments[1]));
    LZ4_streamDecode_t *stream = LZ4_createStreamDecode();
    static char packed[LZ4Size], window[3 * TargetFrameSize];
    for (size_t offset = 0; unanswered || lines.size() < (size_t)atoi(arguments[2]);) {
        lz4sz_t size;
        receive(&size, sizeof(size));
        receive(packed, size);
        int got =
            LZ4_decompress_safe_continue(stream, packed, window + offset, size, TargetFrameSize);
        if (got < 0)
            return 1;
        take_frame(window + offset, window + offset + got);
        offset = offset + got > 2 * TargetFrameSize ? 0 : offset + got;
    }
    for (const line &line : lines) {
        printf("%u\t%s", line.thread, line.what.c_str());
        if (line.name)
            printf("\t%s", strings[line.name].c_str());
        if (!line.text.empty())
            printf("\t%s", line.text.c_str());
        if (line.location) {
            QueueSourceLocation at = locations[line.location];
            printf("\t%s\t%s\t%s:%u\t%02x%02x%02x", strings[at.name].c_str(),
                   strings[at.function].c_str(), strings[at.file].c_str(), at.line, at.r, at.g,
                   at.b);
        }
        puts("");
    }
}
