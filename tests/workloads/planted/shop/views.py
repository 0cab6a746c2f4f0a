from django.http import JsonResponse
from django.urls import path

from shop.models import Customer, Order


def order_list(request):
    orders = list(Order.objects.all())
    names = []
    for order in orders:
        names.append(order.customer.name)  # cause
    return JsonResponse({"names": names})


def customer_count(request):
    return JsonResponse({"count": Customer.objects.count()})


urlpatterns = [path("orders", order_list), path("customers", customer_count)]
