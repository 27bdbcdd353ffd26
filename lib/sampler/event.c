#include "sampler/event.h"

void batch_clear(struct batch *batch)
{
    vector_for_each (event, &batch->events) {
        free(event->owned);
        if (event->type == EVENT_MODULE_CLOSE)
            object_destroy(event->module.object);
    }
    batch->events.count = batch->locations.count = 0;
}

void batch_deinit(struct batch *batch)
{
    batch_clear(batch);
    vector_deinit(&batch->events);
    vector_deinit(&batch->locations);
}

void event_queue_init(struct event_queue *queue)
{
    *queue = (struct event_queue){0};
    pthread_mutex_init(&queue->lock, NULL);
}

void event_queue_deinit(struct event_queue *queue)
{
    batch_deinit(&queue->waiting);
    pthread_mutex_destroy(&queue->lock);
}

size_t event_queue_put(struct event_queue *queue, struct batch *batch)
{
    struct batch *waiting = &queue->waiting;
    pthread_mutex_lock(&queue->lock);
    vector_for_each (event, &batch->events)
        vector_push(&waiting->events, *event);
    vector_for_each (location, &batch->locations)
        vector_push(&waiting->locations, *location);
    size_t size = waiting->events.count * sizeof(struct event) + waiting->locations.count * sizeof(uint32_t);
    pthread_mutex_unlock(&queue->lock);
    batch->events.count = batch->locations.count = 0;
    return size;
}

void event_queue_take(struct event_queue *queue, struct batch *batch)
{
    pthread_mutex_lock(&queue->lock);
    struct batch empty = *batch;
    *batch = queue->waiting;
    queue->waiting = empty;
    pthread_mutex_unlock(&queue->lock);
}
