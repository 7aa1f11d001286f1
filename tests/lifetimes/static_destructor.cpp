/* A C++ static object, for orders.c. */
extern "C" {
void (*static_destructor_body)();
}

static const struct Holder {
    ~Holder()
    {
        if (static_destructor_body)
            static_destructor_body();
    }
} holder;
