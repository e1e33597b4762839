import json

tenant = json.load(open("/scratch/payload-1"))["tenant"]
print(tenant)
open("/scratch/reply.txt", "w").write(tenant + "\n")
