// Items that each load all that they multiply. An item's columns are neighbours.

#define KERNEL_ATTRIBUTES
#define LANE_ID 0
#define TEAM_IN_GROUP ITEM_ID
#define LANES 1
#define DECLARE_EXCHANGE const int exchange = 0
#define EXCHANGE int exchange
#define PUBLISH(left, rows)
#define LEFT_AS(type, m, k) (type) left[m][k]
#define ANY_ITEM(condition) (condition)
