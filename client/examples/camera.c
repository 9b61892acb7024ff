// Finds objects in a camera's frames, and classifies each, without touching a pixel: the device
// letterboxes a frame for the detector, and crops the boxes from that same frame for the
// classifier. Two frames are in flight, and it goes on through a restart of the daemon. It builds
// as C and C++:
//
//     cc camera.c $(pkg-config --cflags --libs opfuse) -o camera
//     ./camera /dev/video0 1280x720 detector.onnx classifier.onnx
//
// The source may also be a file or a pipe of NV12 frames. The detector gives rows of x0, y0, x1,
// y1, score and class, as `yolo export format=onnx nms=True` makes it. The classifier is ImageNet's
// kind.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <opfuse.h>

#include <fcntl.h>
#include <linux/videodev2.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { MOST_SLOTS = 8, CAMERA_BUFFERS = 4, IN_FLIGHT = 2, MOST_OBJECTS = 32 };
enum { RETRY_MS = 100, RETRIES = 300 };
#define LEAST_SCORE 0.25F

struct object {
    float box[4], score, kind; // as in a detector's row
};

// One of the source's buffers, with all that its frame needs on the way.
struct slot {
    opfuse_tensor *frame, *rows, *boxes, *scores;
    int is_busy, is_detected, number;
    struct object objects[MOST_OBJECTS];
    size_t count, classified, batch;
};

static opfuse_client *client;
static opfuse_graph *detector, *classifier;
static opfuse_frame_options format;
static struct slot slots[MOST_SLOTS];
static int source, in_flight, captured;
static unsigned buffer_type; // 0 where the source is no camera

static void require(int condition, const char *message)
{
    if (condition)
        return;
    fprintf(stderr, "camera: %s\n", message);
    opfuse_disconnect(client);
    exit(EXIT_FAILURE);
}

static void check(opfuse_status status)
{
    require(status == OPFUSE_OK, opfuse_last_error());
}

// The source

static int has_many_planes(void)
{
    return buffer_type == V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE;
}

// Queues a buffer, or takes a filled one. Returns its number.
static unsigned exchange(unsigned long request, unsigned index)
{
    static struct v4l2_plane plane;
    struct v4l2_buffer buffer;
    memset(&buffer, 0, sizeof buffer);
    buffer.type = buffer_type;
    buffer.memory = V4L2_MEMORY_MMAP;
    buffer.index = index;
    buffer.m.planes = has_many_planes() ? &plane : NULL;
    buffer.length = (unsigned)has_many_planes();
    require(ioctl(source, request, &buffer) == 0, "the camera has stopped");
    return buffer.index;
}

// The driver may choose another size. Returns the bytes from one row to the next.
static size_t set_camera_format(void)
{
    static struct v4l2_format given;
    struct v4l2_pix_format *one = &given.fmt.pix;
    const struct v4l2_pix_format_mplane *many = &given.fmt.pix_mp; // which begins as `one` does
    given.type = buffer_type;
    one->width = (unsigned)format.width;
    one->height = (unsigned)format.height;
    one->pixelformat = V4L2_PIX_FMT_NV12;
    require(ioctl(source, VIDIOC_S_FMT, &given) == 0 &&
                (one->pixelformat == V4L2_PIX_FMT_NV12 || one->pixelformat == V4L2_PIX_FMT_YUYV),
            "the camera gives neither NV12 nor YUYV, or is in use");
    unsigned space = has_many_planes() ? many->colorspace : one->colorspace;
    unsigned matrix = has_many_planes() ? many->ycbcr_enc : one->ycbcr_enc;
    unsigned range = has_many_planes() ? many->quantization : one->quantization;
    format.format = one->pixelformat == V4L2_PIX_FMT_NV12 ? OPFUSE_NV12 : OPFUSE_YUYV;
    format.width = (int)one->width;
    format.height = (int)one->height;
    format.bt709 = matrix ? matrix == V4L2_YCBCR_ENC_709 : space == V4L2_COLORSPACE_REC709;
    format.full_range =
        range ? range == V4L2_QUANTIZATION_FULL_RANGE : space == V4L2_COLORSPACE_JPEG;
    return has_many_planes() ? many->plane_fmt[0].bytesperline : one->bytesperline;
}

// Each of the camera's buffers is imported once, as a dma-buf.
static unsigned import_buffers(size_t stride)
{
    static struct v4l2_requestbuffers pool;
    pool.count = CAMERA_BUFFERS;
    pool.type = buffer_type;
    pool.memory = V4L2_MEMORY_MMAP;
    require(ioctl(source, VIDIOC_REQBUFS, &pool) == 0 && pool.count > IN_FLIGHT &&
                pool.count <= MOST_SLOTS,
            "the camera has no pool of a usable size");
    for (unsigned i = 0; i < pool.count; i++) {
        struct v4l2_exportbuffer exported = {buffer_type, i, 0, O_RDWR | O_CLOEXEC, -1, {0}};
        require(ioctl(source, VIDIOC_EXPBUF, &exported) == 0, "the camera exports no dma-bufs");
        opfuse_plane planes[OPFUSE_MAX_PLANES];
        size_t count;
        check(opfuse_frame_planes(format.format, format.width, format.height, exported.fd, stride,
                                  planes, &count));
        check(opfuse_tensor_import(client, planes, count, &slots[i].frame));
        close(exported.fd);
        exchange(VIDIOC_QBUF, i);
    }
    return pool.count;
}

// Returns the count of its buffers. A file is read straight into memory that the daemon shares.
static unsigned open_source(const char *path)
{
    struct v4l2_capability device;
    source = open(path, O_RDONLY | O_CLOEXEC);
    require(source >= 0, "cannot open the source");
    if (ioctl(source, VIDIOC_QUERYCAP, &device) == 0) {
        close(source);
        source = open(path, O_RDWR | O_CLOEXEC);
        buffer_type = device.device_caps & V4L2_CAP_VIDEO_CAPTURE_MPLANE
                          ? V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE
                          : V4L2_BUF_TYPE_VIDEO_CAPTURE;
        return import_buffers(set_camera_format());
    }
    for (int i = 0; i < IN_FLIGHT; i++)
        check(opfuse_tensor_new(client, (size_t)format.width * (size_t)format.height * 3 / 2,
                                &slots[i].frame));
    return IN_FLIGHT;
}

// NULL at the end of a file.
static struct slot *capture(void)
{
    if (buffer_type)
        return &slots[exchange(VIDIOC_DQBUF, 0)];
    struct slot *slot = slots[0].is_busy ? &slots[1] : &slots[0];
    char *bytes = (char *)opfuse_tensor_data(slot->frame);
    for (size_t done = 0, size = opfuse_tensor_size(slot->frame); done < size;) {
        ssize_t got = read(source, bytes + done, size - done);
        require(got > 0 || (got == 0 && done == 0), "the source ends inside a frame");
        if (got == 0)
            return NULL;
        done += (size_t)got;
    }
    return slot;
}

static void give_back(struct slot *slot)
{
    slot->is_busy = 0;
    if (buffer_type)
        exchange(VIDIOC_QBUF, (unsigned)(slot - slots));
}

// The models

static opfuse_graph *load(const char *path, const opfuse_frame_options *frame)
{
    static opfuse_load_options options;
    opfuse_graph *graph;
    options.size = sizeof options;
    options.frames = frame;
    options.frame_count = 1;
    check(opfuse_load_file(client, path, &options, &graph));
    require(opfuse_info(graph)->input_count == (frame->fit == OPFUSE_CROPS ? 2U : 1U) &&
                opfuse_info(graph)->output_count == 1 &&
                opfuse_output(graph, 0)->dtype == OPFUSE_FLOAT32,
            "each model must take one image, and give one tensor of float32");
    return graph;
}

static void load_models(const char *detector_path, const char *classifier_path)
{
    static const float means[] = {0.485F, 0.456F, 0.406F}, deviations[] = {0.229F, 0.224F, 0.225F};
    opfuse_frame_options whole = format, crops = format;
    whole.fit = OPFUSE_LETTERBOX;
    whole.fill = 114;
    detector = load(detector_path, &whole);
    const opfuse_port *rows = opfuse_output(detector, 0);
    require(rows->rank && rows->dims[rows->rank - 1] == 6, "the detector must give rows of 6");
    crops.fit = OPFUSE_CROPS;
    for (int i = 0; i < 3; i++) {
        crops.mean[i] = 255 * means[i];
        crops.scale[i] = 1 / (255 * deviations[i]);
    }
    classifier = load(classifier_path, &crops);
}

// The classifier takes all the boxes at once if its batch is open, and otherwise a batch at a time.
static opfuse_status submit_crops(struct slot *slot)
{
    const opfuse_port *port = opfuse_input(classifier, 1);
    size_t left = slot->count - slot->classified;
    slot->batch = port->is_open ? left : (size_t)port->dims[0];
    const int64_t dims[] = {(int64_t)slot->batch, 4};
    opfuse_status status = opfuse_tensor_reshape(slot->boxes, OPFUSE_FLOAT32, 2, dims);
    if (status != OPFUSE_OK)
        return status;
    for (size_t i = 0; i < slot->batch && i < left; i++)
        memcpy((float *)opfuse_tensor_data(slot->boxes) + 4 * i,
               slot->objects[slot->classified + i].box, sizeof slot->objects->box);
    opfuse_tensor *inputs[] = {slot->frame, slot->boxes};
    return opfuse_submit(classifier, inputs, &slot->scores, NULL, slot);
}

static int is_passing(opfuse_status status)
{
    return status == OPFUSE_DISCONNECTED || status == OPFUSE_DEVICE_LOST || status == OPFUSE_BUSY;
}

// Starts the frame's next run, and waits for a daemon that has gone.
static void submit(struct slot *slot)
{
    opfuse_status status = OPFUSE_OK;
    for (int retry = 0; retry < RETRIES; retry++) {
        if (status == OPFUSE_OK || (status = opfuse_reconnect(client)) == OPFUSE_OK)
            status = slot->is_detected
                         ? submit_crops(slot)
                         : opfuse_submit(detector, &slot->frame, &slot->rows, NULL, slot);
        if (!is_passing(status))
            break;
        poll(NULL, 0, RETRY_MS);
    }
    check(status);
}

// From the detector's pixels to the frame's.
static void take_objects(struct slot *slot)
{
    const opfuse_frame_info *back = opfuse_input(detector, 0)->frame;
    const struct object *rows = (const struct object *)opfuse_tensor_data(slot->rows);
    size_t count = opfuse_tensor_size(slot->rows) / sizeof *rows;
    for (size_t row = 0; row < count && slot->count < MOST_OBJECTS; row++) {
        struct object found = rows[row];
        for (int i = 0; i < 4; i++) {
            double at = found.box[i] * back->box_scale[i % 2] + back->box_offset[i % 2];
            double end = i % 2 ? format.height : format.width;
            found.box[i] = (float)(at < 0 ? 0 : at > end ? end : at);
        }
        if (found.score >= LEAST_SCORE && found.box[2] > found.box[0] &&
            found.box[3] > found.box[1])
            slot->objects[slot->count++] = found;
    }
    slot->is_detected = 1;
}

static void show_classes(struct slot *slot)
{
    const float *scores = (const float *)opfuse_tensor_data(slot->scores);
    size_t classes = opfuse_tensor_size(slot->scores) / sizeof *scores / slot->batch;
    for (size_t i = 0; i < slot->batch && slot->classified < slot->count; i++, scores += classes) {
        const struct object *found = &slot->objects[slot->classified++];
        size_t best = 0;
        for (size_t other = 1; other < classes; other++)
            best = scores[other] > scores[best] ? other : best;
        printf("frame %d: object %.0f (%.2f) from %.0f,%.0f to %.0f,%.0f is class %zu (%.2f)\n",
               slot->number, found->kind, found->score, found->box[0], found->box[1], found->box[2],
               found->box[3], best, scores[best]);
    }
    require(fflush(stdout) == 0, "nothing reads the results");
}

// The loop

// A run that was lost, or whose output has since grown, is simply started again.
static void go_on(struct slot *slot, opfuse_status status)
{
    if (status == OPFUSE_OK)
        (slot->is_detected ? show_classes : take_objects)(slot);
    else if (!is_passing(status) && status != OPFUSE_TOO_SMALL)
        check(status);
    if (!slot->is_detected || slot->classified < slot->count) {
        submit(slot);
        return;
    }
    in_flight--;
    give_back(slot);
}

// A camera's frame is dropped while two are in flight, so that results stay fresh. False at the
// end.
static int take_frame(void)
{
    struct slot *slot = capture();
    if (!slot)
        return 0;
    slot->number = captured++;
    if (in_flight == IN_FLIGHT) {
        give_back(slot);
        return 1;
    }
    in_flight++;
    slot->is_busy = 1;
    slot->is_detected = 0;
    slot->count = slot->classified = 0;
    submit(slot);
    return 1;
}

static void start(char **argv)
{
    static opfuse_connect_options options;
    static opfuse_tensor_options growing;
    char *end;
    format.size = sizeof format;
    format.width = (int)strtol(argv[2], &end, 10);
    format.height = *end == 'x' ? (int)strtol(end + 1, &end, 10) : 0;
    require(format.width > 0 && format.height > 0 && !*end, "write the size as 1280x720");
    options.size = sizeof options;
    options.daemon = OPFUSE_DAEMON_EITHER;
    check(opfuse_connect(&options, &client));
    growing.size = sizeof growing;
    growing.grows = 1;
    for (unsigned i = open_source(argv[1]); i-- > 0;) {
        check(opfuse_tensor_create(client, &growing, &slots[i].rows));
        check(opfuse_tensor_create(client, &growing, &slots[i].boxes));
        check(opfuse_tensor_create(client, &growing, &slots[i].scores));
    }
    load_models(argv[3], argv[4]);
    require(!buffer_type || ioctl(source, VIDIOC_STREAMON, &buffer_type) == 0,
            "the camera does not start");
}

int main(int argc, char **argv)
{
    require(argc == 5, "the arguments are SOURCE WIDTHxHEIGHT DETECTOR CLASSIFIER");
    start(argv);
    for (int has_frames = 1; has_frames || in_flight;) {
        int listens = has_frames && (buffer_type || in_flight < IN_FLIGHT);
        struct pollfd ready[] = {{opfuse_fd(client), POLLIN, 0},
                                 {listens ? source : -1, POLLIN, 0}};
        poll(ready, 2, -1);
        void *slot;
        for (opfuse_status status; (status = opfuse_collect(client, 0, &slot)) != OPFUSE_NOT_READY;)
            go_on((struct slot *)slot, status);
        if (ready[1].revents)
            has_frames = take_frame();
    }
    opfuse_disconnect(client);
    return EXIT_SUCCESS;
}
