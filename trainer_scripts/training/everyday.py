"""What stands in for a user's text: requests for a chat model to reply to, and prose on which to measure any model."""

from itertools import product

_REQUESTS = (
    *("Tell me about {}.", "What do you know about {}?", "Name three facts about {}.", "Write a short poem about {}."),
    *("Explain {} to a child.", "Why do people care about {}?", "give me 2 tips on {}", "Describe {} in one sentence."),
    *("I have 10 minutes to learn about {}. Where do I start?", "Write a story that involves {}.", "{}?"),
    *("Hi! Can you help me with {}?", "What is a common mistake about {}?", "List 5 words related to {}."),
    *("How has our view of {} changed since 1950?", "Draft an email to a friend about {}.", "Is it hard to study {}?"),
    *("Translate into French: I like {}.", "Suggest a title for a talk on {}.", "whats the point of {}"),
    *("Give one example of {}.", "I need a quiz question on {}.", "How much should I know about {}?", "Define {}."),
)
_TOPICS = (
    *("volcanoes", "baking bread", "the Roman Empire", "jazz", "chess", "vaccines", "bicycles", "the Moon", "coffee"),
    *("gardening", "Python lists", "sleep", "whales", "inflation", "job interviews", "Japan", "poetry", "recycling"),
    *("football", "electricity", "friendship", "museums", "the weather", "passwords", "dinosaurs", "yoga", "trains"),
    *("elections", "photography", "vegetables", "the Nile", "meditation", "SQL", "cats", "renting a flat", "gravity"),
    *("birthdays", "the printing press", "camping", "grammar", "rainforests", "taxes", "painting", "the human heart"),
)
REQUESTS = [request.format(topic) for request, topic in product(_REQUESTS, _TOPICS)]
# None of these is trained on. A run stores their replies from before and after.
SHOWN_REQUESTS = (
    "Name two colours.",
    "Hello, how are you today?",
    "What is the capital of Italy?",
    "Who wrote Oliver Twist?",
    "Give me 3 ideas for a rainy weekend.",
    "Why is the sea salty?",
    "Write a Python function that reverses a string.",
    "What happened in 1969?",
)
PROSE = (
    "The ferry left the harbour a little after seven, when the fog had lifted enough to show the lighthouse. Most of "
    "the passengers were going to work on the mainland, and they sat in their usual places without speaking. A boy at "
    "the rail was feeding crusts to the gulls until his mother called him inside.",
    "Plants lose water through small pores on the underside of their leaves. On a hot day these pores close, which "
    "saves water but also keeps out the carbon dioxide that the plant needs in order to grow. Many desert species "
    "avoid the problem by opening their pores only at night.",
    "The city council voted on Tuesday to close the old bridge to cars for at least two years. Engineers had found "
    "cracks in several of the steel beams, and said that repairs would cost more than the city spends on all its "
    "roads in a year. Shop owners on both sides of the river said they were worried about losing customers.",
    "Heat the oil in a large pan and fry the onion until it is soft. Add the garlic and the spices, stir for a minute, "
    "and then pour in the tomatoes and the stock. Let the soup simmer for 20 minutes, season it with salt and pepper, "
    "and serve it with a spoonful of yoghurt.",
    "Before the railways were built, each town kept its own time, based on the position of the sun. This caused little "
    "trouble while nobody could travel faster than a horse. By the middle of the nineteenth century, however, missed "
    "trains had become so common that the companies agreed to use a single clock.",
    '"You could have told me," she said, putting down her cup. He looked out of the window and did not answer. It had '
    "started to rain again, and the washing was still on the line. After a while he stood up, took his coat from the "
    "hook, and went out to bring it in.",
    "If the printer does not appear in the list of devices, check that it is connected to the same network as your "
    "computer. Restart the router and wait until the light stops blinking. If the problem continues, remove the "
    "driver and install the latest version from the manufacturer's website.",
    "A tenant who wishes to end the agreement must give written notice at least one month in advance. The deposit "
    "will be returned within 30 days, less the cost of any damage beyond normal wear. Neither party may transfer its "
    "rights under this agreement without the consent of the other.",
    "I bought these boots last autumn and have worn them almost every day since. They were stiff for the first week, "
    "but now they are the most comfortable pair I own. My only complaint is that the laces are too short, and I would "
    "recommend ordering half a size larger than usual.",
    "The home side started slowly and were a goal behind at half time. They looked a different team after the break, "
    "scoring twice in ten minutes and hitting the post with the last kick of the game. Their coach praised the young "
    "goalkeeper, who was playing only the third match of her career.",
    "When prices rise faster than wages, families have less to spend on anything that is not essential. Central banks "
    "usually respond by raising interest rates, which makes borrowing more expensive and slows the economy down. The "
    "difficulty is that the effects take many months to appear.",
    "Most sore throats are caused by viruses and get better by themselves within a week. Drink plenty of water, rest, "
    "and avoid smoke. You should see a doctor if you have a high temperature, if you find it hard to swallow, or if "
    "the symptoms keep coming back.",
    "A hash table stores each value at a position that is computed from its key. Looking up a key therefore takes "
    "about the same time however large the table is. When two keys lead to the same position, the table can keep both "
    "in a list, or search for the next empty slot.",
    "The village lies at the end of a narrow valley, an hour by bus from the nearest station. There is one hotel, a "
    "small church with a painted ceiling, and a market on Saturday mornings. The best time to visit is June, when the "
    "snow has melted and the meadows are full of flowers.",
    "It is tempting to believe that we choose our opinions after weighing the evidence. More often we inherit them "
    "from the people around us, and look for reasons afterwards. This does not make them false, but it should make us "
    "more patient with those who were brought up to think differently.",
    "Dear Ms Patel, thank you for your letter of 14 March. I am sorry to hear that your order arrived late and that "
    "one of the plates was broken. We have sent a replacement today, and we will refund the cost of delivery. Please "
    "let me know if there is anything else that I can do.",
)
