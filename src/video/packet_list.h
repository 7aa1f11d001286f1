/* Packets in the order that they came. */
#ifndef FRL_VIDEO_PACKET_LIST_H
#define FRL_VIDEO_PACKET_LIST_H

#include "video/journal.h"

struct listed_packet {
    AVPacket *packet;
    struct listed_packet *next;
};

/* All zeros is empty. Pushing and popping allocate nothing, so they may be done under a lock. */
struct packet_list {
    struct listed_packet *first, *last;
    int64_t bytes;
};

/* NULL is allowed. */
static inline void listed_packet_free(struct listed_packet **item)
{
    if (*item)
        av_packet_free(&(*item)->packet);
    memory_free(FRL_MOVE(*item));
}

#define SCOPED_LISTED_PACKET __attribute__((cleanup(listed_packet_free))) struct listed_packet *

static inline frl_status listed_packet_create(struct listed_packet **out)
{
    FRL_TRY(MEMORY_NEW(*out, 1));
    AV_NEW((*out)->packet, av_packet_alloc());
    return FRL_OK;
}

static inline void packet_list_push(struct packet_list *list, struct listed_packet *item)
{
    *(list->first ? &list->last->next : &list->first) = item;
    list->last = item;
    list->bytes += item->packet->size;
}

/* NULL if it is empty. */
static inline struct listed_packet *packet_list_pop(struct packet_list *list)
{
    struct listed_packet *item = list->first;

    if (item) {
        list->first = item->next;
        list->bytes -= item->packet->size;
    }
    return item;
}

/* Frees those before `kept`, or all if that is NULL. */
static inline void packet_list_trim(struct packet_list *list, const struct listed_packet *kept)
{
    while (list->first != kept)
        listed_packet_free(&(struct listed_packet *){packet_list_pop(list)});
}

#endif
